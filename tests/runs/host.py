"""`rubert`, in a process that is sent a real signal at a known step: `host.py SIGNAL STEP ARGUMENTS...`."""

import os
import resource
import signal
import sys

from rubert_jax import cli
from rubert_jax.data.batches import Batches
from rubert_jax.runs import lock
from rubert_jax.training import checkpoints, hosts

name, signalled_step = sys.argv.pop(1), int(sys.argv.pop(1))
batch_at, save, savers = Batches.at, checkpoints.Checkpoints.save, []


def at(self, step, rows):
    if step == signalled_step:  # the batch after a step is built as soon as that step is under way
        if name == "SIGKILL" and savers:
            savers[-1].wait()  # so that the test knows which checkpoints there are
        os.kill(os.getpid(), signal.Signals[name])
    return batch_at(self, step, rows)


def remembering(self, *args, **options):
    savers.append(self)
    save(self, *args, **options)


Batches.at, checkpoints.Checkpoints.save = at, remembering
hosts.SECONDS_TO_SEE_A_FILE = lock.HEARTBEAT_SECONDS = 1.0
hosts.SECONDS_TO_JOIN = 300
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # JAX aborts a host whose peer has died
cli.main()
