"""The guide to a lake works as it is written."""

from support.guides import follow_guide


def test_the_guide(new_cluster, tmp_path):
    follow_guide("lake.md", new_cluster(), tmp_path)
