# Minutes on two cores, with no network. The papers' tables run on the sample that the package ships.
members: 3
stand_in: {dataset: fashion_sample, real_noise: instance-0.3}
# Stronger corruptions and no augmentation let a small network overfit noise as a large one does.
corruptions: {constants: 224}
large_images: {image_size: 32}
recipes:
  dual:
    {widths: [16, 32, 32], downsample: stride, epochs: 15, batch_size: 128, lr: 0.1, augment: none, warmup: 0.25}
  cycle:
    {widths: [8, 16, 32], downsample: stride, epochs: 20, batch_size: 64, lr: 0.05, warmup: 0.15, validation: 0.1}
tables:
  # With ten classes, the paper's thresholds for a hundred would filter next to nothing.
  table3: {vary: {label_threshold: [0.05, 0.075, 0.1, 0.15, 0.2]}}
