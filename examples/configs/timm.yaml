# A ResNet whose learning rate drops at fixed epochs.
model: resnet34
num_classes: 200
data_dir: data/birds
epochs: 90
batch_size: 256
lr: 0.1
sched: multistep
decay_milestones: [30, 60, 80]
reprob: 0.25
amp: true
output: runs
experiment: birds-resnet34
world_size: 2
