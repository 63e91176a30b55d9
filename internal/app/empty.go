package app

type App struct{}
