"""How a classifier's accuracy holds up under noise, corruption and attack."""
