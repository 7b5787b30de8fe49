"""OpenJij, in a process of its own: its wheels are for older Pythons than fastrbm's.

$OPENJIJ_PYTHON names an interpreter that has it. A call's way through the pipes takes some tens of
microseconds.
"""

import pickle
import subprocess
import sys
import weakref


class Sampler:
    def __init__(self, python, bqm, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([python, __file__], **pipes)
        weakref.finalize(self, self.process.communicate)
        self.ask(bqm.to_serializable(), options)

    def ask(self, *request):
        send(request, self.process.stdin)
        return pickle.load(self.process.stdout)


def send(value, pipe):
    pickle.dump(value, pipe)
    pipe.flush()


def serve(requests, answers):
    import dimod
    import openjij

    model, options = pickle.load(requests)
    bqm, sampler = dimod.BQM.from_serializable(model), openjij.SASampler()
    send(None, answers)
    while requests.peek(1):
        n_reads, n_sweeps = pickle.load(requests)
        reads = sampler.sample(bqm, num_reads=n_reads, num_sweeps=n_sweeps, **options)
        send(reads.record.energy.tolist(), answers)


if __name__ == "__main__":
    serve(sys.stdin.buffer, sys.stdout.buffer)
