"""With the user's computer asleep or gone, a rented slice still deletes itself."""

import os
import shutil
import signal
import time


def test_a_job_that_finishes_while_the_laptop_sleeps_deletes_its_slice_and_is_reported(cloud):
    launcher = cloud.rent()
    cloud.wait_for_starts(1)
    launcher.process.send_signal(signal.SIGSTOP)
    machine = cloud.folder / "machines" / "urdu" / "0"
    heartbeat, now = machine / "tmp" / "rubert-launch-urdu.heartbeat", time.time()
    cloud.wait_for(lambda: heartbeat.stat().st_mtime > now + 0.5)  # a running job is not idle
    cloud.end_job(0)
    cloud.wait_for(lambda: list(machine.glob(".rubert-launch/*/*/ended.json")))
    assert cloud.slices()
    os.utime(heartbeat, (now - 21 * 60, now - 21 * 60))
    cloud.wait_for(lambda: not cloud.slices())
    launcher.process.send_signal(signal.SIGCONT)
    launcher.ends(0, "finished")
    assert len(cloud.calls("create")) == 1


def test_a_slice_that_arrives_after_the_launcher_has_died_deletes_itself(cloud):
    cloud.fault("no-capacity")
    launcher = cloud.rent("--idle-minutes=0.01")
    cloud.wait_for(lambda: "WAITING_FOR_RESOURCES" in launcher.output)
    launcher.process.kill()
    cloud.fault("no-capacity", on=False)
    cloud.launch("status", "urdu").process.wait()  # the stand-in fills a request when it is looked at
    cloud.wait_for(lambda: not cloud.slices())
    assert cloud.calls("delete", "urdu", on_worker=True)


def test_a_job_that_never_ends_loses_its_slice_at_the_age_limit(cloud):
    date = shutil.which("date")
    cloud.install("date", f'test -e "$CLOUD/later" && exec {date} -d "61 minutes" "$@"; exec {date} "$@"')
    launcher = cloud.rent("--max-hours=1", "--idle-minutes=600")
    cloud.wait_for_starts(1)
    (cloud.folder / "later").touch()
    launcher.ends(1, "was deleted")
    assert cloud.slices() == {} and len(cloud.calls("create")) == 1
