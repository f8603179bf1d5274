version: 1
title: Does d* follow accuracy and robustness?
steps:
  models:
    run: train
    width: 0.5
    epochs: 6
    batch_size: 32
    grid: {train_size: [100, 200, 500, 1500], seed: [0, 1]}
  probes: {run: probe, from: models, targets: "0,1,7", planes: 8}
  noise: {run: robustness, from: models, corruptions: none, pgd_steps: 0, noise_std: 0.2}
figures:
  - {x: train_size, y: d_star_50/mean, caption: d* against the size of the training set.}
  - {x: noise_accuracy, y: d_star_50/mean, series: train_size, caption: d* against accuracy under noise.}
claims:
  - {text: More data raises accuracy, y: test_accuracy, trend: train_size, above: 1}
  - {text: More data lowers d*, y: d_star_50/mean, trend: train_size, below: 1}
  - {text: Models with a lower d* withstand noise better, y: d_star_50/mean, correlation: noise_accuracy, below: 0}
scales:
  quick:
    note: Eight small networks on the bundled sample of Fashion-MNIST.
