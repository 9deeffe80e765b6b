from offloom.cli.main import main

main()
