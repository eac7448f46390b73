from flinch_cli.main import main

main()
