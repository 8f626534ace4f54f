# A LoRA fine-tune with a cosine schedule.
output_dir: runs/lora
epochs: 2
seed: 11
batch_size: 8
dtype: bf16
model:
  _component_: torchtune.models.qwen2_5.lora_qwen2_5_0_5b
  lora_attn_modules: [q_proj, k_proj]
  lora_rank: 16
tokenizer:
  _component_: torchtune.models.qwen2_5.qwen2_5_tokenizer
  path: base/vocab.json
  merges_file: base/merges.txt
checkpointer:
  _component_: torchtune.training.FullModelHFCheckpointer
  checkpoint_dir: base
  checkpoint_files: [model.safetensors]
  output_dir: ${output_dir}
  model_type: QWEN2
dataset:
  _component_: torchtune.datasets.samsum_dataset
optimizer:
  _component_: torch.optim.AdamW
  lr: 1e-4
lr_scheduler:
  _component_: torchtune.training.lr_schedulers.get_cosine_schedule_with_warmup
  num_warmup_steps: 40
metric_logger:
  _component_: torchtune.training.metric_logging.DiskLogger
  log_dir: ${output_dir}/logs
