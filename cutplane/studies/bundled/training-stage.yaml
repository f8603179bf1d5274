version: 1
title: Stage of training
steps:
  models: {run: train, dataset: cifar10}
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
figures:
  - x: epoch
    y: [d_star_25/mean, d_star_50/mean, d_star_75/mean]
    panels: protocol
    caption: d* during training (Figure 9 of the cutting-plane paper).
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models: {recipe: paper-resnet, snapshots: "0,1,2,3,5,10,20,40,80,120,200", grid: {seed: [0, 1]}}
      probes: {grid: {epoch: [0, 1, 2, 3, 5, 10, 20, 40, 80, 120, 200]}}
    claims:
      - text: d*25 rises early in training
        y: d_star_25/mean
        ratio: [{epoch: [2, 3, 5]}, {epoch: 1}]
        by: protocol
        above: 1
      - text: d*25 falls towards the end
        y: d_star_25/mean
        ratio: [{epoch: 200}, {epoch: [2, 3, 5]}]
        by: protocol
        below: 1
  quick:
    note: Half-width SimpleCNNs, trained for 16 epochs on 10,000 CIFAR-10 images.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 16, snapshots: "1,2,4,16", grid: {seed: 0..2}}
      probes: {targets: "0,1,2,3", planes: 8, grid: {protocol: [ball], epoch: [1, 2, 4, 16]}}
    claims:
      - text: d*25 rises early in training
        y: d_star_25/mean
        ratio: [{epoch: [2, 4]}, {epoch: 1}]
        above: 1
      - text: d*25 falls towards the end
        y: d_star_25/mean
        ratio: [{epoch: 16}, {epoch: [2, 4]}]
        below: 1
