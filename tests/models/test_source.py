import shutil

import pytest

from pdt.errors import InputError
from pdt.models.source import UserObject


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PDT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)  # so that the path is restored afterwards


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return UserObject.read("main.py:f", folder)


def test_unchanged_code_runs_where_it_lies_and_only_once(tmp_path):
    function = write(tmp_path, {"main.py": "def f(): return __file__"})

    assert function.call() == str(tmp_path / "main.py")
    assert function.load() is UserObject.read("main.py:f", tmp_path).load()


def test_a_snapshot_outlives_the_file_and_all_that_it_imports(tmp_path):
    files = {
        "main.py": "import near\ndef f(x):\n  from kit import deep\n  return deep.g(x) + near.A",
        "near.py": "from far import A",
        "far.py": "A = 1",
        "kit/__init__.py": "",
        "kit/deep.py": "def g(x):\n    return 10 / x",
        "unrelated.py": "",
    }
    function = write(tmp_path / "code", files)
    shutil.rmtree(tmp_path / "code")

    assert set(function.source.files) == set(files) - {"unrelated.py"}
    assert function.call(5) == 3
    with pytest.raises(InputError, match=r"code/kit/deep\.py, line 2: ZeroDivisionError"):
        function.call(0)


def test_two_versions_of_one_file_each_get_their_own_siblings(tmp_path):
    main = "import settings_file\ndef f(): return settings_file.A"
    old = write(tmp_path / "code", {"main.py": main, "settings_file.py": "A = 1"})
    new = write(tmp_path / "code", {"main.py": main, "settings_file.py": "A = 2"})

    assert (old.call(), new.call(), old.call()) == (1, 2, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\ndef f(:", "line 2: SyntaxError"),
        ("\nimport not_installed_anywhere", "line 2: ModuleNotFoundError"),
        ("\nraise SystemExit(3)", "line 2: SystemExit"),
        ("import json\ndef f():\n    json.loads('')", "line 3: JSONDecodeError"),
        ("\ndef f(needed): pass", "line 2: TypeError"),
    ],
)
def test_a_failure_gives_the_users_file_and_line(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"main\.py, {message}"):
        write(tmp_path, {"main.py": text}).call()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.py cannot be read"):
        UserObject.read("absent.py:f", tmp_path)
