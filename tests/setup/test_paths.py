"""An interpreter that Agent cannot start, and files that ordinary users can change."""

import sys

import pytest

from jobguard.setup import paths
from tests.support.site import policy

posix = pytest.mark.skipif(sys.platform == "win32", reason="File modes were not tested: Windows has none.")


@pytest.fixture
def site(embedded_site):
    embedded_site.sandbox().add_job("ETL", attach=False)
    embedded_site.write(policy("window", deny="daily"))
    return embedded_site


@pytest.mark.parametrize("command", [["install"], ["attach", "ETL"], ["attach", "ETL", "--script"]])
def test_an_interpreter_in_a_profile_is_refused(site, run, command):
    private = ("--python", "c:\\users\\ann\\AppData\\Local\\Python\\python.exe")
    refused = run(*command, *private)
    assert refused.code == 1 and "user's profile" in refused.err and not site.store.snapshot("ETL").enrolment
    assert run(*command, *private, "--allow-unsafe-paths").code == 0
    assert run(*command, "--python", "C:\\Program Files\\jobguard\\python.exe").code == 0


@posix
@pytest.mark.parametrize("what", ["policies", "policies/main.toml", "bin", "bin/python"])
def test_what_everybody_can_write_is_refused_with_its_cure(site, run, what):
    python = site.folder / "bin" / "python"
    python.parent.mkdir()
    python.touch()
    (site.folder / what).chmod(0o777)
    attach = ("attach", "--policies", site.policies, "--python", python)
    refused = run(*attach)
    assert refused.code == 1 and f"chmod -R go-w '{site.folder / what}'" in refused.err
    assert not site.store.snapshot("ETL").enrolment and run(*attach, "--allow-unsafe-paths").code == 0
    assert run("install", "--python", python).code == 1 and f"{what} can be written" in run("doctor").out


def test_the_cure_on_windows_leaves_users_only_reading():
    cure = paths.icacls_cure("D:\\jobguard", is_folder=True)
    assert 'icacls "D:\\jobguard" /inheritance:r' in cure and '"*S-1-5-32-545:(OI)(CI)RX"' in cure


@posix
@pytest.mark.parametrize("how", ["parent", "link"])
def test_what_everybody_could_swap_is_refused(site, run, how):
    shared = site.folder / "shared"
    shared.mkdir()
    shared.chmod(0o777)
    if how == "parent":
        site.policies = site.policies.rename(shared / "policies")
    else:
        (site.policies / "main.toml").symlink_to((site.policies / "main.toml").rename(shared / "main.toml"))
    assert f"{shared} can be written by everyone" in run("attach", "--policies", site.policies).err


def test_a_profile_is_seen_behind_the_long_path_prefix():
    assert list(paths.unsafe_interpreter("\\\\?\\C:\\Users\\ann\\python.exe"))
