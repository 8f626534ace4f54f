"""Tunes a small regression by successive halving. It takes the sampler's seed and the epochs."""

import sys

import numpy
import optuna

seed, epochs = int(sys.argv[1]), int(sys.argv[2])


def objective(trial: optuna.Trial) -> float:
    lr = trial.suggest_categorical("lr", [0.001, 0.003, 0.01, 0.03, 0.1])
    batch = trial.suggest_categorical("batch", [8, 16, 32, 64])
    random = numpy.random.default_rng(0)
    x = random.normal(size=(256, 16)) * numpy.geomspace(0.1, 1, 16)
    y = x @ random.normal(size=16) + random.normal(size=256) / 10
    weights = numpy.zeros(16)

    for epoch in range(epochs):
        for rows in random.permutation(192).reshape(-1, batch):
            weights -= lr * x[rows].T @ (x[rows] @ weights - y[rows]) / batch
        loss = float(numpy.mean((x[192:] @ weights - y[192:]) ** 2))
        print("epoch", epoch)
        trial.report(loss, epoch + 1)
        if trial.should_prune() and epoch + 1 < epochs:
            raise optuna.TrialPruned
    return loss


study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=seed),
    pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
)
study.optimize(objective, n_trials=20)
print("best", study.best_trial.number, study.best_params, study.best_value)
