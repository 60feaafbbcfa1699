from train.recurrent import main

main()
