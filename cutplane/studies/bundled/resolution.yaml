version: 1
title: Sample complexity against resolution
steps:
  models: {run: train, until_fitted: true}
crossings:
  samples_needed: {of: test_accuracy, along: train_size, reaches: 0.9}
figures:
  - {x: train_size, y: test_accuracy, series: side, caption: Accuracy on the same images at each resolution.}
claims:
  - text: Doubling the side changes the samples needed to reach 90% by less than half
    y: samples_needed
    trend: side
    above: 0.667
    below: 1.5
scales:
  paper:
    note: ResNet-18, as in Pope et al. The images come from the bundled generator of pullovers and coats, not from theirs.
    steps:
      models:
        architecture: resnet-18
        grid:
          side:
            16: {dataset: generated-16@16}
            32: {dataset: generated-16@32}
            64: {dataset: generated-16@64}
            128: {dataset: generated-16@128}
            256: {dataset: generated-16@256}
          train_size: [4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192]
          seed: 0..4
  quick:
    note: Quarter-width SimpleCNNs that tell generated pullovers from coats, at an intrinsic dimension of 16.
    steps:
      models:
        width: 0.25
        epochs: 60
        batch_size: 32
        grid:
          side:
            14: {dataset: generated-16@14}
            28: {dataset: generated-16}
            56: {dataset: generated-16@56}
          train_size: [4, 32, 256, 1024]
          seed: 0..2
