package main

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/sursa-go/sursa/cmd/sursa/internal/source"
	"github.com/sursa-go/sursa/internal/batch"
	"github.com/sursa-go/sursa/internal/wire"
)

// settings are the flags that several commands have.
type settings struct {
	baseURL, ledgerPlace, account string
	workers                       int
	sourceOptions                 source.Options
	asJSON, simulate              bool
}

func (s *settings) addServerFlag(flags *pflag.FlagSet) {
	flags.StringVar(&s.baseURL, "base-url", "", "the server's `URL` (default: SURSA_BASE_URL, or "+wire.DefaultBaseURL+")")
}

func (s *settings) addLedgerFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.ledgerPlace, "ledger", "", "the ledger's `PLACE`, a path or a postgres:// URL (default: SURSA_LEDGER, or sursa-sync/sursa.db in your config folder)")
	flags.StringVar(&s.account, "account", "", "the `NAME` under which the ledger keeps this organisation apart from others")
}

func (s *settings) addJSONFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&s.asJSON, "json", false, "print JSON, one object on each line")
}

func (s *settings) addSimulateFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&s.simulate, "simulate", false, "use an empty simulator in memory, and touch no server or ledger")
}

func (s *settings) addJobFlags(flags *pflag.FlagSet) {
	s.addServerFlag(flags)
	s.addJSONFlag(flags)
	s.addSimulateFlag(flags)
	flags.IntVar(&s.workers, "workers", batch.DefaultWorkers, "send `N` requests at once")
	flags.StringArrayVar(&s.sourceOptions.Exclude, "exclude", nil, "leave out the files and folders that this `GLOB` names; it may be repeated")
	flags.BoolVar(&s.sourceOptions.NoIgnore, "no-ignore", false, "also read what a .gitignore names")
}

const maxWorkers = 1000

// settle checks the flags, and fills in from the environment.
func (s *settings) settle(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(f *pflag.Flag) {
		if strings.TrimSpace(f.Value.String()) == "" && f.Name != "prefix" { // an unset shell variable must not change what a job does
			err = fmt.Errorf("--%s is empty", f.Name)
		}
	})
	for _, pattern := range s.sourceOptions.Exclude {
		if patternErr := source.CheckPattern(pattern); patternErr != nil {
			err = fmt.Errorf("--exclude: %w", patternErr)
		}
	}
	if flags.Changed("workers") && (s.workers < 1 || s.workers > maxWorkers) {
		err = fmt.Errorf("--workers must be from 1 to %d", maxWorkers)
	}
	s.baseURL = cmp.Or(wire.TrimSetting(s.baseURL), fromEnvironment("SURSA_BASE_URL"), wire.DefaultBaseURL)
	s.ledgerPlace = cmp.Or(wire.TrimSetting(s.ledgerPlace), fromEnvironment("SURSA_LEDGER"))
	return err
}

func fromEnvironment(name string) string { return wire.TrimSetting(os.Getenv(name)) }

const trialMark = "trial on "

// accountName gives each server on loopback an account of its own, so that a trial can neither
// block a later run against Sursa nor make it skip records. It is a stored format.
func (s *settings) accountName() string {
	u, err := url.Parse(s.baseURL)
	if err != nil || strings.HasPrefix(s.account, trialMark) { // as "sursa status" shows it
		return s.account
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsLoopback() || strings.EqualFold(u.Hostname(), "localhost") {
		return trialMark + strings.ToLower(u.Host) + "/" + s.account
	}
	return s.account
}
