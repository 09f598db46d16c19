from . import listed

print("ibsim, with each node taking 200 us per MAD, one at a time. That delay is a model.\n")
listed.run()
