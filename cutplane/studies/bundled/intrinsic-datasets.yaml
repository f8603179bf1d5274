version: 1
title: The intrinsic dimension of image data sets
steps:
  estimates: {run: intrinsic, convention: pope, breakdowns: none}
figures:
  - x: dataset
    y: dimension/*
    caption: Maximum-likelihood estimates for k = 3, 5, 10 and 20, in the convention of Pope et al.
claims:
  - {text: Images have an intrinsic dimension under 50, y: dimension/mle_k20, by: dataset, below: 50}
  - text: MNIST has the published 12 at k = 10, to within a tenth
    y: dimension/mle_k10
    where: {dataset: mnist}
    above: 10.8
    below: 13.2
  - text: CIFAR-10 has the published 25 at k = 10, to within a tenth
    y: dimension/mle_k10
    where: {dataset: cifar10}
    above: 22.5
    below: 27.5
scales:
  paper:
    note: Every training image at 32×32. ImageNet, CelebA and COCO must be under CUTPLANE_DATA.
    steps:
      estimates: {grid: {dataset: [mnist, svhn, cifar10, cifar100, celeba, coco, imagenet]}}
  quick:
    note: 3,000 anchors, with neighbours from every training image at 32×32.
    steps:
      estimates: {anchors: 3000, grid: {dataset: [mnist, fashion-mnist, cifar10]}}
