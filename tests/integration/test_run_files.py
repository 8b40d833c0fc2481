"""What is brought into a sandbox: scripts, tools, shared folders and the lasting folder."""
import os
import shutil
import subprocess

import pytest

from support.sandbox import PYTHON, needs_namespaces
from support.sandbox import sandbox_without_database  # noqa: F401 (a fixture)

pytestmark = needs_namespaces


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.mark.parametrize("command", [
    "sh job.sh", "./job.sh", "sh -e ../work/job.sh", "sh {work}/job.sh", "{work}/job.sh",
    "env A=1 timeout 60 bash job.sh", "sh link.sh"])
def test_a_named_script_is_there_and_its_neighbours_are_not(sandbox, tmp_path, command):
    work = tmp_path / "work"
    write(work / "job.sh", '#!/bin/sh\necho ran; ! cat "$1" "$(dirname "$0")/secret"', 0o755)
    write(work / "secret", "CANARY")
    (work / "link.sh").symlink_to("job.sh")
    assert sandbox.run(*command.format(work=work).split(), "secret", cwd=work).out == "ran\n"


def test_a_private_script_with_an_odd_name_runs_and_cannot_change_itself(sandbox):
    script = write(sandbox.folder / "my analysis: é.py", "print('ran')\nopen(__file__, 'w')", 0o600)
    ran = sandbox.run("python3", "-W", "ignore", script.name, status=1)
    assert ran.out == "ran\n" and "Read-only file system" in ran.errors


@pytest.mark.parametrize("command", [
    ["sh", "-ce", "cat $0"], ["sh", "-e", "/app/show.sh"], ["python3", "-m", "fileinput"]])
def test_a_scripts_arguments_are_not_scripts(sandbox, command):
    write(sandbox.folder / "secret.py", "CANARY")
    write(sandbox.folder / "app/show.sh", "cat $1")
    ran = sandbox.run(*command, "secret.py", flags=("--ro", "app:/app"), status=1)
    assert "No such file" in ran.errors


def test_a_script_cannot_be_a_link_to_a_file_elsewhere(sandbox, tmp_path):
    (sandbox.folder / "job.py").symlink_to(write(tmp_path / "secret", "CANARY here"))
    errors = sandbox.run(PYTHON, "job.py", status=125).errors
    assert "leaves its folder" in errors and "CANARY" not in errors


def test_a_virtual_environment_works_without_the_home_around_it(sandbox, tmp_path):
    home, venv = tmp_path, tmp_path / "project" / ".venv"
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", venv], check=True)
    write(next(venv.glob("lib/*/site-packages")) / "mine.py", "name = 'from the venv'")
    write(home / "project" / ".env", "CANARY")
    code = f"import mine, os; print(mine.name, os.listdir('{venv}/..'))"
    found = {"HOME": str(home), "PATH": f"{venv}/bin:/usr/bin"}
    for ran in (sandbox.run("python", "-c", code, env=found),
                sandbox.run(".venv/bin/python", "-c", code, cwd=venv.parent)):
        assert ran.out == "from the venv ['.venv']\n"


def test_a_program_in_a_personal_bin_comes_alone(sandbox, tmp_path):
    write(tmp_path / ".local/share/keyring", "CANARY")
    write(tmp_path / ".tool/credentials", "CANARY")
    write(tmp_path / ".tool/bin/tool", f"#!/bin/sh\ncd {tmp_path}; find . ! -type d | sort", 0o755)
    (tmp_path / ".local/bin").mkdir()
    (tmp_path / ".local/bin/tool").symlink_to("../../.tool/bin/tool")
    ran = sandbox.run("tool", env={"PATH": f"{tmp_path}/.local/bin"})
    assert ran.out.split() == ["./.local/bin/tool", "./.tool/bin/tool"]


def test_a_shim_gives_way_to_the_system_or_to_the_default_version(sandbox, tmp_path):
    for name in ("echo", "managed"):
        write(tmp_path / "shims" / name, "#!/bin/sh\nexec /needs/the/home", 0o755)
    write(tmp_path / "version", "1.2\n")
    write(tmp_path / "versions/1.2/bin/managed", "#!/bin/sh\necho 1.2", 0o755)
    path = {"PATH": f"{tmp_path}/shims"}
    assert sandbox.run("echo", "system", env=path).out == "system\n"
    assert sandbox.run("managed", env=path).out == "1.2\n"


@pytest.mark.parametrize("program, name, code", [
    ("node", "a.js", "console.log(require('child_process').execSync('echo 42') + '')"),
    ("java", "A.java", "class A { public static void main(String[] a) { System.out.print(42); } }"),
    ("perl", "a.pl", "use POSIX; print 42")])
def test_runtimes_work_within_the_default_limits(sandbox, program, name, code):
    if not shutil.which("javac" if program == "java" else program):
        pytest.skip(f"{program} is not installed")
    ran = sandbox.run(program, write(sandbox.folder / name, code).name)
    assert ran.out.strip() == "42" and not ran.blocked


def test_shares_are_read_only_or_writable_as_asked(sandbox, tmp_path):
    write(tmp_path / "in/data", "input")
    (tmp_path / "out").mkdir()
    script = f"cat in/data /data/data > {tmp_path}/out/copy; ! touch in/new /data/new"
    sandbox.sh(script, cwd=tmp_path, flags=("--ro", "in", "--ro", f"{tmp_path}/in:/data",
                                            "--rw", tmp_path / "out"))
    assert (tmp_path / "out/copy").read_text() == "inputinput"
    assert (tmp_path / "out/copy").stat().st_uid == os.geteuid()
    assert os.listdir(tmp_path / "in") == ["data"]


@pytest.mark.parametrize("text", ["../datasets", "{root}/datasets", "../hop"])
def test_a_link_in_one_share_can_be_another(sandbox, tmp_path, text):
    root = tmp_path / "work"
    write(root / "datasets/rows", "three")
    write(root / "datasets/sub/rows", "hidden")
    write(root / "other/rows", " four")
    (root / "project").mkdir()
    (root / "hop").symlink_to("datasets")
    (root / "project/data").symlink_to(text.format(root=root))
    (root / "project/one").symlink_to("../other/rows")
    sandbox.run("cat", "project/data/rows", flags=("--ro", "project"), cwd=root, status=1)
    ran = sandbox.sh("cd project; cat data/rows one data/sub/rows; touch data/new; ! touch new",
                     cwd=root, flags=("--ro", "other:/sandbox/project/data/sub", "--ro", "project",
                                      "--rw", "project/data", "--ro", "project/one"))
    assert ran.out == "three four four" and (root / "datasets/new").exists()


def test_a_secret_stays_hidden_in_a_share_that_a_link_placed(sandbox, tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/data").symlink_to(sandbox.folder)
    write(sandbox.folder / "notes", "notes")
    ran = sandbox.sh("cd /p/data; cat notes; ! cat rowfence.yaml",
                     flags=("--ro", f"{tmp_path}/project:/p", "--ro", f"{sandbox.folder}:/p/data"))
    assert ran.out == "notes"


@pytest.mark.parametrize("flags", [
    "--ro out/data", "--rw out/data", "--ro out/data/key:/key", "--ro alias:/data",
    "--ro in:/sandbox/out/data", "--ro out:/again --ro in:/again/data/below"])
def test_a_link_that_the_code_made_redirects_no_later_mount(sandbox, tmp_path, flags):
    root = tmp_path / "work"
    for name in ("private/key", "in/rows", "out/log"):
        write(root / name, "text")
    (root / "alias").symlink_to("out/data")
    sandbox.run("ln", "-s", root / "private", "out/data", flags=("--rw", "out"), cwd=root)
    ran = sandbox.run("true", flags=("--rw", "out", *flags.split()), cwd=root, status=125)
    assert "out/data is a link in a folder that sandboxed code can write" in ran.errors


def test_a_link_in_the_lasting_folder_is_not_shared(sandbox, tmp_path):
    sandbox.configure(storage_dir="lasting")
    sandbox.run("ln", "-s", write(tmp_path / "private", "text"), "/storage/link")
    [link] = sandbox.folder.glob("lasting/*/link")
    assert "can write" in sandbox.run("true", flags=("--ro", f"{link}:/x"), status=125).errors


def test_links_place_a_share_anywhere_but_on_the_kernels_folders(sandbox):
    write(sandbox.folder / "in/rows", "three")
    assert sandbox.run("cat", "/tmp/in/rows", flags=("--ro", "in:/var/tmp/in")).out == "three"
    for name, text, reason in (("up", "/proc/sys", "never replaced"), ("loop", "loop", "too many")):
        (sandbox.folder / "in" / name).symlink_to(text)
        ran = sandbox.run("true", flags=("--ro", "in:/in", "--ro", f"in:/in/{name}"), status=125)
        assert reason in ran.errors


def test_sharing_their_folder_does_not_show_the_configuration_state_or_secrets(sandbox):
    write(sandbox.folder / "secrets/3/crm", "CANARY")
    write(sandbox.folder / "notes", "CANARY-free")
    sandbox.rowfence.configure(apis={"crm": {
        "url": "https://api.crm.example", "tenants": [3], "header": "Authorization: {secret}",
        "secret": {"file": "secrets/{tenant}/crm"}}})
    sandbox.configure(storage_dir="lasting")
    for share in (".", sandbox.folder):
        ran = sandbox.sh("grep -rls . . || true; ! cat rowfence.yaml",
                         flags=("--ro", share))
        assert ran.out == "./notes\n"


@pytest.mark.parametrize("flag, path, reason", [
    ("--ro", "rowfence.yaml", "never sees"), ("--ro", "state/audit", "never sees"),
    ("--rw", ".", "for writing"), ("--ro", "/", "never shared"),
    ("--ro", "/proc/self:/p", "never shared"), ("--ro", "missing", "No such file")])
def test_a_share_that_cannot_be_safe_is_refused(sandbox, flag, path, reason):
    sandbox.run("true")
    ran = sandbox.run("true", flags=(flag, path), status=125)
    assert reason in ran.errors and ran.result["outcome"] == "setup_failed"


def test_the_lasting_folder_is_each_tenants_own(sandbox):
    sandbox.configure(storage_dir="lasting")
    tenants = ["7", "3", "..", "../7", "7/x", "é" * 120]
    for tenant in tenants:
        ran = sandbox.sh('cd $ROWFENCE_STORAGE; ls -A; echo "$ROWFENCE_TENANT" > f', tenant=tenant)
        assert ran.out == ""
    for tenant in tenants:
        assert sandbox.run("cat", "/storage/f", tenant=tenant).out == tenant + "\n"
    assert len(os.listdir(sandbox.folder / "lasting")) == len(tenants)


def test_links_in_the_lasting_folder_are_not_followed(sandbox):
    sandbox.configure(storage_dir="lasting")
    ran = sandbox.sh("ln -s /etc/passwd /storage/link; cat /storage/link", status=1)
    assert "Too many levels of symbolic links" in ran.errors


def test_the_code_cannot_forge_or_redirect_the_result(sandbox, tmp_path):
    victim = write(tmp_path / "victim", "untouched")
    (tmp_path / "out").mkdir()
    result = tmp_path / "out/result.json"
    sandbox.rowfence.run("run", "--tenant", 7, "--rw", result.parent, "--result", result, "--",
                         "sh", "-c", f"ln -sf {victim} {result}; exit 3", status=3)
    assert victim.read_text() == "untouched" and '"exit_code":3' in result.read_text()
