import subprocess
import sys

LATE_WRITE = """
import asyncio, pathlib, sys, tensorstore
from ferjax.training.checkpoints import Checkpoints

Checkpoints(pathlib.Path(sys.argv[1]))
promise, write = tensorstore.Promise.new()

async def wait():
    await write

loop = asyncio.new_event_loop()
task = loop.create_task(wait())
loop.run_until_complete(asyncio.sleep(0))
loop.close()
promise.set_result(None)

class Faulty:
    def __del__(self):
        raise ValueError("another fault")

Faulty()
"""


def test_a_write_that_ends_after_its_save_has_failed_is_silent_and_other_faults_are_not(tmp_path):
    finished = subprocess.run([sys.executable, "-c", LATE_WRITE, tmp_path], capture_output=True, text=True, check=True)
    assert "Event loop is closed" not in finished.stderr and "another fault" in finished.stderr
