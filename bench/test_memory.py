"""Memory stays flat in the number of networks."""

import subprocess
import sys

JOB = """
import re, numpy as np, relusieve as rs

def kibibytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

x = np.random.default_rng(0).random((100_000, 10), np.float32)
y, sieve, optimizer = x.sum(axis=1), rs.Sieve((21, 21)), rs.Nadam(epochs=1)
rs.train(sieve, x[:9], y[:9], optimizer, device="{device}")
before = kibibytes("VmRSS")
nets = rs.train(sieve, x, y, optimizer, seed=range(10_000), device="{device}")
peak = kibibytes("VmHWM")
print((1024 * (peak - before) - nets.parameters.nbytes - nets.loss.nbytes) / 2**20, peak / 1024)
"""


def test_ten_thousand_networks_on_shared_data(device, all_cores, capsys):
    printed = subprocess.check_output([sys.executable, "-c", JOB.format(device=device)], text=True)
    beyond, peak = map(float, printed.split())
    with capsys.disabled():
        print(
            f"\n10,000 networks on 100,000 shared rows: {beyond:.0f} MiB beyond the data and "
            f"results; the process peaks at {peak:.0f} MiB"
        )
    assert beyond < 1024
