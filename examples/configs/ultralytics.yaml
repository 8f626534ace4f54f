# A detector, fine-tuned from pretrained weights.
task: detect
mode: train
model: yolo11n.pt
data: nests.yaml
epochs: 60
batch: 32
imgsz: 512
device: '0'
project: runs
name: nests
save_dir: runs/nests
