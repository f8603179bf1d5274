version: 1
title: Sparsity of the basis
steps:
  models: {run: train, dataset: cifar10, grid: {seed: 0..2}}
  probes: {run: probe, from: models, targets: 0}
figures:
  - x: nonzeros
    y: [d_star_25/class_0, d_star_50/class_0, d_star_75/class_0, d_star_90/class_0]
    panels: protocol
    caption: d* of class 0 against the non-zero entries of a basis vector (Figure 11 of the cutting-plane paper).
claims:
  - text: Planes along single pixels need a higher d*
    y: d_star_50/class_0
    ratio: [{nonzeros: 1}, {nonzeros: 3072}]
    by: protocol
    above: 1
  - text: With 16 entries, d* is within a quarter of the dense value
    y: d_star_50/class_0
    ratio: [{nonzeros: 16}, {nonzeros: 3072}]
    by: protocol
    above: 0.8
    below: 1.25
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models: {recipe: paper-resnet}
      probes: {grid: {protocol: [ball, paper], nonzeros: [1, 2, 4, 16, 64, 256, 1024, 3072]}}
  quick:
    note: Half-width SimpleCNNs, trained for 6 epochs on 10,000 CIFAR-10 images.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 6}
      probes: {planes: 48, grid: {protocol: [ball], nonzeros: [1, 16, 3072]}}
