# NOT RUN. LoRA for Step-Audio 2 mini on spoken questions, with ms-swift 4. See docs/distill.md.
#   swift sft configs/distill/step-audio.yaml
# The model brings its own code, for which ms-swift wants transformers 4.53.3, torchaudio and librosa.
model: stepfun-ai/Step-Audio-2-mini
use_hf: true
dataset: runs/speech/chat-audio.jsonl
output_dir: runs/step-audio

tuner_type: lora
target_modules: all-linear
lora_rank: 16
lora_alpha: 32
freeze_vit: true
freeze_aligner: true

torch_dtype: bfloat16
learning_rate: 1.0e-4
num_train_epochs: 1
per_device_train_batch_size: 1
gradient_accumulation_steps: 16
save_steps: 100
seed: 0
