from train.selfplay import main

main()
