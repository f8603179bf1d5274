version: 1
title: Re-initialisation
steps:
  models: {run: train, dataset: cifar10, grid: {seed: [0, 1]}}
  probes:
    run: probe
    from: models
    targets: each,0+1,0+1+2,0+1+2+3
    seed: 0
    grid: {protocol: [ball, paper]}
figures:
  - x: metric
    y: [d_star_50/class_*, d_star_50/boundary_*]
    series: seed
    panels: protocol
    caption: Two trainings, measured on the same planes, with 95% intervals (Figure 5 of the cutting-plane paper).
claims:
  - text: Training again changes the mean d* by less than a quarter
    y: d_star_50/mean
    ratio: [{seed: 1}, {seed: 0}]
    by: protocol
    above: 0.8
    below: 1.25
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models: {recipe: paper-resnet}
  quick:
    note: Half-width SimpleCNNs, trained for 6 epochs on 10,000 CIFAR-10 images.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 6}
      probes: {planes: 20, grid: {protocol: [ball]}}
