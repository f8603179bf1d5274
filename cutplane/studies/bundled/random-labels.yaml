version: 1
title: Random labels
steps:
  models:
    run: train
    dataset: cifar10
    grid:
      labels:
        real: {}
        random: {random_labels: true}
      seed: 0..2
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
figures:
  - x: labels
    y: d_star_50/mean
    panels: protocol
    caption: d* after training on real and on shuffled labels (Figure 5 of the cutting-plane paper).
claims:
  - text: Random labels raise d*
    y: d_star_50/mean
    ratio: [{labels: random}, {labels: real}]
    by: protocol
    above: 1
  - text: They also raise d top, which asks only for the top class
    y: d_top/mean
    ratio: [{labels: random}, {labels: real}]
    by: protocol
    above: 1
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models: {recipe: paper-resnet}
  quick:
    note: Half-width SimpleCNNs, trained on 1,000 CIFAR-10 images until they fit them all.
    steps:
      models:
        width: 0.5
        epochs: 100
        batch_size: 64
        train_size: 1000
        until_fitted: true
      probes:
        targets: "0,1,2,3"
        grid:
          protocol:
            ball: {planes: 8}
            paper: {protocol: paper, planes: 3, dims: "1,3,10,30,100,300,1000"}
