version: 1
title: Classes and their boundaries
steps:
  models: {run: train, dataset: cifar10, grid: {seed: [0, 1]}}
  probes:
    run: probe
    from: models
    targets: each,0+1,0+1+2,0+1+2+3,all
    grid: {protocol: [ball, paper]}
figures:
  - x: metric
    y: [d_star_50/class_*, d_star_50/boundary_*, d_star_50/all_classes]
    series: protocol
    caption: d* of each class and boundary.
  - artifact: curves.png
    where: {step: probes, protocol: paper}
    caption: One model's best score against the plane's dimension (Figures 2 and 6 of the cutting-plane paper).
claims:
  - {text: Every CIFAR-10 class has d*50 under 72, y: d_star_50/largest, by: protocol, below: 72}
  - text: The region between all classes has a lower dimension than a class
    y: d_star_50/*
    ratio: [{metric: d_star_50/all_classes}, {metric: d_star_50/mean}]
    by: protocol
    above: 1
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models: {recipe: paper-resnet}
  quick:
    note: Half-width SimpleCNNs, trained for 6 epochs on 10,000 CIFAR-10 images.
    steps:
      models: {width: 0.5, train_size: 10000, epochs: 6, grid: {seed: 0..2}}
      probes:
        grid:
          protocol:
            ball: {planes: 8}
            paper: {protocol: paper, planes: 3, dims: "1,3,10,30,100,300,1000"}
