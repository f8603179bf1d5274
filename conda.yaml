# Written by tools/generate.py. Edit its sources, not this file.
name: cutplane
channels:
- conda-forge
dependencies:
- python=3.11
- pip
- pip:
  - click>=8.2
  - filelock>=3.16
  - imagecorruptions-imaug>=1.1.5
  - jinja2>=3.1
  - joblib>=1.4
  - keras>=3.16,<4
  - kubernetes>=37
  - matplotlib>=3.9
  - mlflow>=3.19,<4
  - numpy>=2.1
  - pandas>=2.2
  - pillow>=11
  - platformdirs>=4
  - pooch>=1.8
  - psutil>=6
  - pyarrow>=17
  - pydantic>=2.7
  - pyyaml>=6
  - scikit-image>=0.24
  - scipy>=1.15
  - sqlalchemy>=2
  - tabulate>=0.9
  - tensorflow>=2.22,<3
  - threadpoolctl>=3.5
  - tqdm>=4.66
