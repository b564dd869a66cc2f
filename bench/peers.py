"""The fastest forms that we have found for training many small networks in JAX and PyTorch.

Both run Nadam in float32 storage, with TF32 products allowed on a GPU. Each trainer compiles, and
returns a function that takes the steps in `order` on data that are already on the device.
"""

import numpy as np


def start(workload, networks):
    rng = np.random.default_rng(0)
    shapes = workload.sieve().shapes(workload.inputs)
    sizes = [(networks, rows, fan_out) for fan_in, fan_out in shapes for rows in (fan_in, 1)]
    return [0.1 * rng.standard_normal(size, np.float32) for size in sizes]


def jax_trainer(workload, params, x, y, order, gpu):
    """One compiled scan over the steps, vmapped over the networks."""
    import jax
    import optax

    optimizer = optax.nadam(workload.learning_rate, eps=workload.epsilon)
    activation = getattr(jax.nn, workload.activation)

    def loss(p, h, target):
        for w, b in zip(p[:-2:2], p[1:-2:2], strict=True):
            h = activation(h @ w + b)
        return ((h @ p[-2] + p[-1] - target) ** 2).mean()

    def train(p, x, y):
        def step(state, rows):
            gradient = jax.grad(loss)(state[0], x[rows], y[rows])
            update, moments = optimizer.update(gradient, state[1])
            return (optax.apply_updates(state[0], update), moments), None

        return jax.lax.scan(step, (p, optimizer.init(p)), order)[0][0]

    compiled = jax.jit(jax.vmap(train))
    arguments = jax.device_put((params, x, y), jax.devices("gpu" if gpu else "cpu")[0])
    return lambda: jax.block_until_ready(compiled(*arguments))


def torch_trainer(workload, params, x, y, order, gpu):
    """Batched products, one compiled update over a flat buffer, the whole loop in a CUDA graph."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = True
    torch.compiler.reset()
    device, aten = "cuda" if gpu else "cpu", torch.ops.aten
    forward, backward = {
        "relu": (torch.relu_, lambda delta, a: aten.threshold_backward(delta, a, 0)),
        "elu": (
            torch.nn.functional.elu_,
            lambda delta, a: aten.elu_backward(delta, 1, 1, 1, True, a),
        ),
        "sigmoid": (torch.sigmoid_, aten.sigmoid_backward),
        "tanh": (torch.tanh_, aten.tanh_backward),
    }[workload.activation]
    flat = torch.cat([torch.from_numpy(p).ravel() for p in params]).to(device)
    grad, m, v = (torch.zeros_like(flat) for _ in range(3))
    sizes = [p.size for p in params]
    p, g = (
        [part.view(q.shape) for part, q in zip(a.split(sizes), params, strict=True)]
        for a in (flat, grad)
    )
    x, y, order = (torch.from_numpy(a).to(device) for a in (x, y, order))
    rate, epsilon = workload.learning_rate, workload.epsilon

    @torch.compile(dynamic=False)
    def update(flat, grad, m, v):  # constant coefficients: the late-training form of the step
        m.lerp_(grad, 0.1), v.lerp_(grad * grad, 0.001)
        flat.sub_(rate * (0.1 * grad + 0.9 * m) / (v.sqrt() + epsilon))

    def loop():
        for rows in order:
            acts = [x[:, rows]]
            for w, b in zip(p[:-2:2], p[1:-2:2], strict=True):
                acts.append(forward(torch.baddbmm(b, acts[-1], w)))
            delta = (torch.baddbmm(p[-1], acts[-1], p[-2]) - y[:, rows]).mul_(2 / len(rows))
            for layer in reversed(range(len(acts))):
                torch.bmm(acts[layer].mT, delta, out=g[2 * layer])
                torch.sum(delta, 1, keepdim=True, out=g[2 * layer + 1])
                if layer:
                    delta = backward(torch.bmm(delta, p[2 * layer].mT), acts[layer])
            update(flat, grad, m, v)

    def flushed_loop():  # decaying moments would turn denormal and slow
        torch.set_flush_denormal(True)
        loop()
        torch.set_flush_denormal(False)

    if not gpu:
        return flushed_loop
    loop()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        loop()
    return lambda keep=loop: (graph.replay(), torch.cuda.synchronize())


TRAINERS = {"jax": jax_trainer, "torch": torch_trainer}
