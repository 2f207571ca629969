"""A pyOCD probe with no chip behind it. The environment names its probes, and a file to log to."""

import json
import os
import time
from pathlib import Path

from pyocd.board.board_ids import BOARD_ID_TO_INFO
from pyocd.core import exceptions
from pyocd.probe.aggregator import PROBE_CLASSES
from pyocd.probe.debug_probe import DebugProbe


class FakeProbe(DebugProbe):
    def __init__(self, name):
        super().__init__()
        self._name = name

    @classmethod
    def get_all_connected_probes(cls, unique_id=None, is_explicit=False):
        return [cls(name) for name in os.environ["FAKE_PROBES"].split()]

    unique_id = property(lambda self: self._name)
    vendor_name = "Fake"
    product_name = "probe"
    is_open = False
    associated_board_info = property(lambda self: BOARD_ID_TO_INFO.get(self._name[:4]))

    def open(self):
        options = self.session.options
        seen = {
            "probe": self._name,
            "auto_unlock": options.get("auto_unlock"),
            "part": self.session.board.target_type,
        }
        Path(os.environ["FAKE_LOG"]).write_text(json.dumps(seen))
        if "stuck" in self._name:
            time.sleep(600)
        raise exceptions.ProbeError("no chip answers")


def install():
    PROBE_CLASSES.clear()  # a test must never reach a real probe
    PROBE_CLASSES["fake"] = FakeProbe
