package server

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/tollgate-rls/tollgate/internal/platform/database"
	"github.com/tollgate-rls/tollgate/internal/platform/passwordfile"
	"github.com/tollgate-rls/tollgate/internal/platform/settings"
)

// embeddedDatabase is the file in the state folder of a replica that has neither Redis nor a database.
const embeddedDatabase = "tollgate.db"

// DatabaseSettings say where the accounts are kept.
type DatabaseSettings struct {
	URL          string
	PasswordFile string
}

func (s *DatabaseSettings) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.URL, "database-url", "",
		"`URL` of the accounts' database: postgres://… or sqlite:PATH (default: SQLite in --state-dir, or none with Redis)")
	flags.StringVar(&s.PasswordFile, "database-password-file", "", "`file` with PostgreSQL's password")
}

// chosenDatabase is the database that the settings lead to.
type chosenDatabase struct {
	// db is nil if there is none. advice then says how to get one.
	db     *database.DB
	advice string
	// setting is the one to blame for a fault of the database.
	setting string
}

// chooseDatabase opens the database that was named. If none was, a replica without
// Redis gets a file of its own. One with Redis gets none, because a file on each
// replica would split the accounts without a word.
func chooseDatabase(given Settings, origins settings.Origins, ownTime replicaTime, log *slog.Logger) (chosenDatabase, error) {
	if given.Database.URL != "" {
		db, err := openNamedDatabase(given.Database, origins, ownTime, log)
		return chosenDatabase{db: db, setting: "database-url"}, err
	}
	if err := origins.Without("database-url", "database-"); err != nil {
		return chosenDatabase{}, err
	}
	if given.Store.Redis.URL != "" {
		log.Info("there is no database, so the only accounts are those in the rules; set --database-url to change accounts while running")
		advice := "set --database-url to postgres://USER@HOST/DATABASE, or to sqlite:PATH if all replicas are on one machine"
		return chosenDatabase{advice: advice, setting: "database-url"}, nil
	}

	chosen := chosenDatabase{setting: "state-dir"}
	err := errors.New("there is no home folder")
	if path := given.StateDir.File(embeddedDatabase); path != "" {
		chosen.db, err = database.Open(ownTime.databaseOptions("sqlite:"+path, log))
	}
	// Opening fails only if there is no file and none can be made, as on a read-only root.
	if err != nil {
		chosen.advice = fmt.Sprintf("set --database-url, or --state-dir to a folder that can be written (%v)", err)
		log.Info("there is no database, so the only accounts are those in the rules", "advice", chosen.advice)
	}
	return chosen, nil
}

// openNamedDatabase opens the database of --database-url, with its password file if there is one.
func openNamedDatabase(given DatabaseSettings, origins settings.Origins, ownTime replicaTime, log *slog.Logger) (*database.DB, error) {
	options := ownTime.databaseOptions(given.URL, log)
	password, err := passwordfile.Open(given.PasswordFile, log)
	if err != nil {
		return nil, origins.Blame("database-password-file", err)
	}
	if password != nil {
		options.Password = password.Current
	}
	db, err := database.Open(options)
	if err != nil {
		return nil, origins.Blame("database-url", err)
	}
	return db, nil
}
