"""The linter's check of the source's layers finds each kind of breach."""

import shutil
import subprocess

import pytest

from support.cluster import ROOT


@pytest.mark.parametrize(
    ("file", "text", "finding"),
    [
        ("src/plugin/plan/x.cpp", '#include "plugin/rows/row_pipeline.h"', "must not include"),
        ("src/plugin/functions/x.cpp", '#include "plugin/decoding/run.h"', "must not include"),
        ("src/core/json/x.cpp", '#include "wal2json/format/table.h"', "must not include"),
        ("src/command/engine/x.cpp", '#include "command/sources/common/parser.h"', "must not"),
        ("src/command/engine/x.cpp", '#include "command/encodings/formats.h"', "must not include"),
        ("src/command/destinations/log/x.cpp", '#include "command/engine/writer.h"', "must not"),
        ("src/plugin/misc/x.cpp", '#include "wal2json/text.h"', "not one of the layers"),
        ("src/plugin/rows/x.cpp", "bool b = options.format_version > 2;", "only the core knows"),
        ("src/plugin/rows/x.h", "#pragma once\n\nint x;", "opens with what it is for"),
        ("src/plugin/server/workarounds/x.h", "\n\n// Test: test_nothing.", "there is no test"),
    ],
)
def test_a_breach_is_found(tmp_path, file, text, finding):
    for folder in ["include", "src/core", "src/plugin", "test"]:
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "scripts/lib/layers.sh", tmp_path)

    def check():
        command = ["bash", "-O", "nullglob", "-c", "source layers.sh; check_layers ."]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert check().returncode == 0
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text(text + "\n")
    result = check()
    assert result.returncode != 0
    assert finding in result.stdout
