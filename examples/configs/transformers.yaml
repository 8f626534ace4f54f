# A fine-tune that holds its learning rate, and decays it over the last 400 steps.
model_name_or_path: example-org/small-lm
model_revision: 607a30d
output_dir: runs/sft
num_train_epochs: 3
per_device_train_batch_size: 16
gradient_accumulation_steps: 2
optim: adamw_torch_fused
learning_rate: 2e-5
lr_scheduler_type: warmup_stable_decay
lr_scheduler_kwargs:
  num_decay_steps: 400
warmup_steps: 100
bf16: true
logging_steps: 20
save_steps: 200
report_to: [tensorboard]
world_size: 4
