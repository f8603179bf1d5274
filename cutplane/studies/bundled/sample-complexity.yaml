version: 1
title: Sample complexity against intrinsic dimension
steps:
  models: {run: train, until_fitted: true}
crossings:
  samples_needed: {of: test_accuracy, along: train_size, reaches: 0.9}
figures:
  - {x: train_size, y: test_accuracy, series: latent_dim, caption: Accuracy on generated images of each dimension.}
claims:
  - text: Data of a higher intrinsic dimension needs more samples to reach 90%
    y: samples_needed
    trend: latent_dim
    above: 1
scales:
  paper:
    note: ResNet-18, as in Pope et al. The images come from the bundled generator of pullovers and coats, not from theirs.
    steps:
      models:
        architecture: resnet-18
        grid:
          latent_dim:
            4: {dataset: generated-4}
            8: {dataset: generated-8}
            16: {dataset: generated-16}
            32: {dataset: generated-32}
            64: {dataset: generated-64}
          train_size: [4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192]
          seed: 0..4
  quick:
    note: Quarter-width SimpleCNNs that tell generated pullovers from coats.
    steps:
      models:
        width: 0.25
        epochs: 60
        batch_size: 32
        grid:
          latent_dim:
            4: {dataset: generated-4}
            16: {dataset: generated-16}
            64: {dataset: generated-64}
          train_size: [4, 32, 256, 1024]
          seed: 0..2
