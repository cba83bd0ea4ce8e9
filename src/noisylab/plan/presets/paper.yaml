# The papers' datasets, networks and schedules. These need GPUs.
members: 5
recipes:
  # Cui et al. publish only the network, the optimiser and the batch size. The rest is the usual recipe for CIFAR-100.
  dual: {network: resnet18, epochs: 200, batch_size: 256, lr: 0.1, weight_decay: 5.0e-4, milestones: [0.5, 0.75],
         warmup: 0.25, augment: resized_crop}
  # As in the code of Cheng et al.: 10 epochs of warm-up, then 60 with drops after 30 and 45.
  cycle: {network: resnet34, epochs: 70, batch_size: 128, lr: 0.01, weight_decay: 1.0e-4, milestones: [0.5714, 0.7857],
          warmup: 0.1429, validation: 0.1}
tables:
  cycle_table1: &five {seeds: [0, 1, 2, 3, 4]}
  cycle_table2: *five
  cycle_table3: *five
  cycle_estimators: *five
  cycle_weights: *five
rules:
  # 10 epochs of warm-up, then 100 with drops after 30 and 60.
  - when: {recipes: [cycle], datasets: [cifar100]}
    recipe: {epochs: 110, milestones: [0.3636, 0.6364], warmup: 0.0909}
  # torchvision's first ImageNet weights; 80 epochs, of which one is warm-up, with a drop every 30.
  - when: {recipes: [cycle], datasets: [clothing1m, food101n]}
    recipe: {network: resnet50.tv_in1k, epochs: 80, epoch_samples: 32000, batch_size: 32, lr: 0.002,
             weight_decay: 1.0e-3, milestones: [0.375, 0.75], warmup: 0.0125}
