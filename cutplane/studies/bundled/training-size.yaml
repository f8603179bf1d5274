version: 1
title: Training-set size and augmentation
steps:
  models: {run: train, dataset: cifar10}
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
figures:
  - x: images
    y: d_star_50/mean
    panels: protocol
    caption: d* against the size of the training set (Figure 7 of the cutting-plane paper).
scales:
  paper:
    note: ResNet-20 on CIFAR-10.
    steps:
      models:
        recipe: paper-resnet
        grid:
          images:
            250: {train_size: 250}
            500: {train_size: 500}
            1500: {train_size: 1500}
            5000: {train_size: 5000}
            15000: {train_size: 15000}
            50000: {}
            augmented: {augmentation: flip-shift}
          seed: [0, 1]
    claims:
      - text: More training images lower d*
        y: d_star_50/mean
        trend: images
        where: {images: [250, 500, 1500, 5000, 15000, 50000]}
        by: protocol
        below: 1
      - text: Augmentation lowers it further
        y: d_star_50/mean
        ratio: [{images: augmented}, {images: 50000}]
        by: protocol
        below: 1
      - text: Augmentation lowers d top, which asks only for the top class
        y: d_top/mean
        ratio: [{images: augmented}, {images: 50000}]
        by: protocol
        below: 1
  quick:
    note: Half-width SimpleCNNs on CIFAR-10, trained until they fit every image, or for 40 epochs on 4,000 augmented.
    steps:
      models:
        width: 0.5
        epochs: 100
        batch_size: 64
        grid:
          images:
            250: {train_size: 250, until_fitted: true}
            1000: {train_size: 1000, until_fitted: true}
            4000: {train_size: 4000, until_fitted: true}
            augmented: {train_size: 4000, augmentation: flip-shift, epochs: 40}
          seed: 0..2
      probes:
        targets: "0,1,2,3"
        grid:
          protocol:
            ball: {planes: 8}
            paper: {protocol: paper, planes: 3, dims: "1,3,10,30,100,300,1000"}
    claims:
      - text: More training images lower d*
        y: d_star_50/mean
        trend: images
        where: {images: [250, 1000, 4000]}
        by: protocol
        below: 1
      - text: Augmentation lowers it further
        y: d_star_50/mean
        ratio: [{images: augmented}, {images: 4000}]
        by: protocol
        below: 1
      - text: Augmentation lowers d top, which asks only for the top class
        y: d_top/mean
        ratio: [{images: augmented}, {images: 4000}]
        by: protocol
        below: 1
