from prizm.cli.main import main

main()
