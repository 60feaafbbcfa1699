from train.tabular import main

main()
