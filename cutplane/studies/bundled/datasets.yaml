version: 1
title: Data set
steps:
  models:
    run: train
    grid: {dataset: [mnist, fashion-mnist, cifar10, cifar100], seed: 0..2}
  probes:
    run: probe
    from: models
    grid:
      protocol:
        # By default, each data set would get its own radius.
        ball: {radius: 6}
        paper: {protocol: paper}
figures:
  - {x: dataset, y: d_star_50/mean, panels: protocol, caption: d* by data set (Figure 5 of the cutting-plane paper).}
claims:
  - text: d* is under a tenth of the 784 or 3,072 input values
    y: d_star_50/mean
    where: {protocol: ball}
    by: dataset
    below: 78.4
  - text: The data set that is learned better has the lower d*
    y: d_star_50/mean
    ratio: [{dataset: mnist}, {dataset: cifar10}]
    by: protocol
    below: 1
scales:
  paper:
    note: ResNet-20. The paper also names ImageNet, but gives no result for it.
    steps:
      models: {recipe: paper-resnet}
  quick:
    note: Half-width SimpleCNNs, trained for 6 epochs on 10,000 images of each data set.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 6, grid: {dataset: [mnist, fashion-mnist, cifar10]}}
      probes:
        targets: "0,1,2,3"
        grid:
          protocol:
            ball: {radius: 6, planes: 8}
