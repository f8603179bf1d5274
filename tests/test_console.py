import threading

import pytest

from cutplane import console


def test_other_threads_can_print_after_ctrl_c_lands_in_a_progress_bar(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with console.progress_bar("Working", 3, "step") as bar, monkeypatch.context() as patch:
        patch.setattr(bar, "display", interrupt)
        with pytest.raises(KeyboardInterrupt):
            bar.refresh()
    other = threading.Thread(target=console.note, args=["Still here."], daemon=True)
    other.start()
    other.join(10)
    assert not other.is_alive()
