"""Trains a small network to tell two spirals apart."""

import hydra
import numpy
import torch
from omegaconf import DictConfig
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import expid.hydra


@hydra.main(config_path="conf", config_name="config", version_base=None)
@expid.hydra.launch(corpus=lambda cfg: expid.content_id(cfg.data))
def main(cfg: DictConfig, run: expid.Run) -> float:
    torch.manual_seed(cfg.seed)
    rows = torch.tensor(numpy.loadtxt(hydra.utils.to_absolute_path(cfg.data), delimiter=","))
    points, labels = rows[:, :2].float(), rows[:, 2].long()
    loader = DataLoader(TensorDataset(points, labels), cfg.batch_size, shuffle=True)
    model = nn.Sequential(nn.Linear(2, cfg.width), nn.Tanh(), nn.Linear(cfg.width, 2))
    optimizer = hydra.utils.instantiate(cfg.optim, model.parameters())

    run.track(model=model, optimizer=optimizer)
    for epoch in run.epochs():
        for x, y in loader:
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        print(f"epoch {epoch + 1} of {cfg.epochs}")

    torch.save(model.state_dict(), cfg.weights)
    final: float = nn.functional.cross_entropy(model(points), labels).item()
    print(f"final loss {final}")
    return final


if __name__ == "__main__":
    main()
