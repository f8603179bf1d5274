version: 1
title: Ensemble size
steps:
  models: {run: train, dataset: cifar10}
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
figures:
  - x: ensemble
    y: d_star_50/mean
    panels: protocol
    overlay: codimensions
    caption: d* of ensembles, and both models scaled from a single network (Figure 10 of the cutting-plane paper).
claims:
  - {text: A larger ensemble has a higher d*, y: d_star_50/mean, trend: ensemble, by: protocol, above: 1}
  - text: Codimensions add, so three members have 3 times the d* of one, to within a fifth
    y: d_star_50/mean
    ratio: [{ensemble: 3}, {ensemble: 1}]
    by: protocol
    above: 2.4
    below: 3.6
  - text: A majority suffices, so three members have 2 times the d* of one, to within a fifth
    y: d_star_50/mean
    ratio: [{ensemble: 3}, {ensemble: 1}]
    by: protocol
    above: 1.6
    below: 2.4
scales:
  paper:
    note: ResNet-20, trained for 50 epochs on CIFAR-10.
    steps:
      models: {recipe: paper-resnet, epochs: 50, grid: {seed: 0..19}}
      probes: {grid: {ensemble: [1, 2, 3, 5, 10]}}
  quick:
    note: Half-width SimpleCNNs, trained for 6 epochs on 10,000 CIFAR-10 images.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 6, grid: {seed: 0..5}}
      probes:
        targets: "0,1,2,3"
        grid:
          protocol:
            ball: {planes: 8}
            paper: {protocol: paper, planes: 3, dims: "1,3,10,30,100,300,1000"}
          ensemble: [1, 2, 3]
