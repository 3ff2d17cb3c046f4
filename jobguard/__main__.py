from jobguard.cli.main import run

run()
