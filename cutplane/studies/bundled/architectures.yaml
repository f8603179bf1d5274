version: 1
title: Architecture
steps:
  models: {run: train, dataset: cifar10, grid: {seed: 0..2}}
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
figures:
  - {x: network, y: d_star_50/mean, panels: protocol, caption: d* by architecture (Figure 5 of the cutting-plane paper).}
claims:
  - text: The ResNet is the more accurate
    y: test_accuracy
    ratio: [{network: resnet}, {network: simple-cnn}]
    above: 1
  - text: The ResNet has the lower d*
    y: d_star_50/mean
    ratio: [{network: resnet}, {network: simple-cnn}]
    by: protocol
    below: 1
scales:
  paper:
    note: SimpleCNN and ResNet-20 on CIFAR-10. The paper gives no recipe for the SimpleCNN, so it has the short one.
    steps:
      models:
        grid:
          network:
            simple-cnn: {epochs: 50}
            resnet: {recipe: paper-resnet}
  quick:
    note: A half-width SimpleCNN and a ResNet-8, trained for 6 epochs on 10,000 CIFAR-10 images.
    steps:
      models:
        train_size: 10000
        epochs: 6
        grid:
          network:
            simple-cnn: {width: 0.5}
            resnet: {architecture: resnet-8, augmentation: none}
      probes:
        targets: "0,1,2,3"
        planes: 8
        grid: {protocol: [ball]}
