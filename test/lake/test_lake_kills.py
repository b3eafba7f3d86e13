"""The random story, with its kills and full disks."""

import pytest

from soak.command import STORIES, Story
from soak.lake import DeltaTables
from support.chance import EFFORT
from support.database import Database
from support.delta_readers import READERS


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
@pytest.mark.parametrize("setting", ["plain", "bounds_of_roots", "changing_options"])
def test_the_random_story_ends_equal(new_cluster, chance, tmp_path, setting, plugin):
    lake = DeltaTables(tmp_path / "lake", chance, READERS)
    story = Story(Database(new_cluster()), chance, STORIES[setting], lake, plugin=plugin)
    assert story.run(EFFORT, "rows")["rows"] > 0
