version: 1
title: Robustness against d*
steps:
  models: {run: train, dataset: cifar10}
  probes: {run: probe, from: models, grid: {protocol: [ball, paper]}}
  robustness: {run: robustness, from: models, pgd_steps: 0}
figures:
  - x: noise_drop
    y: d_star_50/mean
    series: width
    panels: protocol
    caption: d* against the accuracy lost to noise of 0.05 (Figure 8 of the cutting-plane paper).
  - x: corruption_accuracy
    y: d_star_50/mean
    series: width
    panels: protocol
    caption: d* against the accuracy under common corruptions.
claims:
  - {text: Models with a lower d* lose less to noise, y: d_star_50/mean, correlation: noise_drop, by: protocol, above: 0}
  - text: Models with a lower d* withstand corruptions better
    y: d_star_50/mean
    correlation: corruption_accuracy
    by: protocol
    below: 0
scales:
  paper:
    note: WRN-28-2 to WRN-28-12 with AutoAugment, 15 seeds each, classes 0 and 1, and the official CIFAR-10-C.
    steps:
      models: {recipe: paper-wrn, grid: {width: 2..12, seed: 0..14}}
      probes: {targets: "0,1"}
      robustness: {corruption_source: official}
  quick:
    note: >-
      SimpleCNNs of six widths, trained for 6 epochs on 10,000 CIFAR-10 images. The corruptions are generated,
      from 200 test images.
    steps:
      models: {train_size: 10000, epochs: 6, grid: {width: [0.125, 0.25, 0.375, 0.5, 0.75, 1], seed: [0, 1]}}
      probes:
        targets: "0,1,2,3"
        planes: 8
        grid: {protocol: [ball]}
      # Corruptions are costly to make, but the small loss to noise shows only on many images.
      robustness: {corruptions: none, noise_sweep: 0.1}
      corruptions: {run: robustness, from: models, pgd_steps: 0, corruption_source: generated, images: 200}
