import asyncio

from plant_emulators.pty import Pty
from tests.support.lock_step import in_lock_step


@in_lock_step
async def test_a_pty_is_linked_where_the_rig_file_looks_and_the_link_goes_with_it(tmp_path):
    (tmp_path / "tty").symlink_to("/dev/pts/999999")
    pty = Pty(asyncio.Protocol, str(tmp_path / "tty"))
    second = Pty(asyncio.Protocol, str(tmp_path / "tty"))
    assert pty.path == str(tmp_path / "tty")
    assert (tmp_path / "tty").is_char_device()
    assert second.path.startswith("/dev/pts/")
    second.close()
    pty.close()
    assert not (tmp_path / "tty").is_symlink()


def test_a_users_file_is_never_replaced_by_a_link(tmp_path):
    @in_lock_step
    async def serve(path):
        Pty(asyncio.Protocol, str(path)).close()

    (tmp_path / "notes").write_text("kept")
    serve(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "kept"
