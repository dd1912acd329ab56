from beacon_core.cli.main import main

main()
