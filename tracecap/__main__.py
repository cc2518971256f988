from tracecap.cli.main import main

main()
