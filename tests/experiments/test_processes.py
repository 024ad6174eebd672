"""Runs in processes of their own: other numbers of devices and hosts, signals, and a full disk."""

import random
import signal
import socket
import time

import numpy as np
import pytest

LONG = "epochs=12"


def wait_for(process, words):
    assert any(words in line for line in process.stderr), f"never printed {words!r}"


def assert_same_run(run, reference, tolerance=0.0):
    for name, expected in reference.weights.items():
        np.testing.assert_allclose(run.weights[name], expected, atol=tolerance, rtol=0, err_msg=name)
    assert [row["step"] for row in run.history] == [row["step"] for row in reference.history]
    losses = [[row["loss"] for row in r.history] for r in (run, reference)]
    np.testing.assert_allclose(*losses, atol=tolerance, rtol=0)


@pytest.fixture(scope="module")
def unbroken(Run, tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("unbroken"), LONG)
    run.launch()
    return run


@pytest.fixture(scope="module")
def three_steps(Run, tmp_path_factory):
    run = Run(tmp_path_factory.mktemp("one_device"), "max_steps=3")
    run.launch(devices=1)
    assert np.abs(run.weights["params/head/bias"]).max() > 1e-3  # from zero: the tolerances below are far smaller
    return run


def test_eight_devices_give_the_update_of_one(Run, three_steps, tmp_path):
    run = Run(tmp_path, "max_steps=3")
    assert "8 devices" in run.launch(devices=8)
    assert_same_run(run, three_steps, 2e-5)


@pytest.mark.slow
def test_two_hosts_give_the_update_of_one(Run, three_steps, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        coordinator = f"127.0.0.1:{free.getsockname()[1]}"
    run = Run(tmp_path, "max_steps=3")
    hosts = [run.start("--coordinator", coordinator, "--processes=2", f"--process-id={i}", devices=2) for i in (0, 1)]
    try:
        for host in hosts:
            messages = host.communicate(timeout=300)[1]
            assert host.returncode == 0 and "4 devices" in messages, messages
    finally:
        for host in hosts:
            host.kill()
    assert_same_run(run, three_steps, 2e-5)


def test_a_killed_then_a_stopped_run_equals_an_unbroken_one(Run, unbroken, tmp_path):
    run = Run(tmp_path, LONG)
    with run.start() as process:
        wait_for(process, "epoch 2:")  # its checkpoint is being written
        process.kill()
    with run.start() as process:
        wait_for(process, "Continuing from step")
        wait_for(process, "images/s")
        process.send_signal(signal.SIGTERM)
        assert "Run the same command to continue" in process.communicate()[1]
    assert process.returncode == 130
    assert "Continuing from step" in run.launch()
    assert_same_run(run, unbroken)


@pytest.mark.slow
def test_a_full_disk_keeps_the_checkpoint_and_other_devices_continue_from_it(Run, unbroken, tmp_path):
    run = Run(tmp_path, LONG)
    with run.start() as process:
        wait_for(process, "epoch 9:")
        process.kill()
    # A cap on file size fails a write as a full disk does. This one is under the size of a checkpoint's arrays.
    process = run.start(through=("bash", "-c", 'ulimit -f 39 && exec "$@"', "bash"))
    messages = process.communicate()[1]
    assert process.returncode == 1 and "File too large" in messages and "Traceback" not in messages, messages
    assert "Continuing from step" in run.launch(devices=3)  # two divide the batch, and all three validate
    assert_same_run(run, unbroken, 5e-3)


@pytest.mark.slow
def test_twenty_kills_at_random_moments(Run, tmp_path):
    reference, run, moments = Run(tmp_path / "a", "epochs=60"), Run(tmp_path / "b", "epochs=60"), random.Random(0)
    reference.launch()
    for _ in range(20):
        with run.start() as process:
            wait_for(process, "images/s")
            time.sleep(moments.uniform(0, 0.5))
            process.kill()
    run.launch()
    assert_same_run(run, reference)


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_does_not_stop_training(Run, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FERJAX_CACHE", str(tmp_path / "file" / "cache"))
    assert "Compiled programs are not kept" in Run(tmp_path / "run", "max_steps=1").launch()
