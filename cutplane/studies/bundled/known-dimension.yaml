version: 1
title: d* on data of known intrinsic dimension
steps:
  models:
    run: train
    grid:
      latent_dim: &dimensions
        4: {dataset: generated-4}
        16: {dataset: generated-16}
        64: {dataset: generated-64}
  probes:
    run: probe
    from: models
    grid:
      protocol:
        # The default radius of generated-16, for all three.
        ball: {radius: 2.5}
        paper: {protocol: paper}
  estimates: {run: intrinsic, breakdowns: none, grid: {latent_dim: *dimensions}}
figures:
  - {x: latent_dim, y: d_star_50/mean, panels: protocol, caption: d* against the dimension of the training data.}
  - {x: latent_dim, y: dimension/mle_k20, overlay: diagonal, caption: The estimated dimension against the true one.}
claims:
  - text: The estimate finds a known dimension of 4, to within a quarter
    y: dimension/mle_k20
    where: {latent_dim: 4}
    above: 3
    below: 5
  - text: The estimate finds a known dimension of 16, to within a quarter
    y: dimension/mle_k20
    where: {latent_dim: 16}
    above: 12
    below: 20
  - text: Data of a higher intrinsic dimension gives a higher d*
    y: d_star_50/mean
    trend: latent_dim
    by: protocol
    above: 1
scales:
  paper:
    note: ResNet-18 on 10,000 generated pullovers and coats. Neither paper has this experiment.
    steps:
      models: {architecture: resnet-18, until_fitted: true, grid: {seed: 0..9}}
  quick:
    note: Quarter-width SimpleCNNs, fitted to 1,024 generated pullovers and coats. Neither paper has this experiment.
    steps:
      models:
        width: 0.25
        epochs: 60
        batch_size: 32
        train_size: 1024
        until_fitted: true
        grid: {seed: 0..2}
      probes:
        grid:
          protocol:
            ball: {radius: 2.5, planes: 32}
