package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// parse reads a DSN of the driver, or a mysql:// URL.
func parse(dsn string) (*mysql.Config, error) {
	config, err := parseAddress(dsn)
	if err != nil {
		return nil, err
	}
	return config, useTLSOptions(config)
}

func parseAddress(dsn string) (*mysql.Config, error) {
	if !strings.HasPrefix(dsn, "mysql://") {
		return mysql.ParseDSN(dsn)
	}
	u, err := url.Parse(dsn)
	if err != nil {
		return nil, err
	}
	config, err := mysql.ParseDSN("tcp(" + u.Host + ")" + cmp.Or(u.EscapedPath(), "/") + "?" + u.Query().Encode())
	if err != nil {
		return nil, err
	}
	config.User = u.User.Username()
	config.Passwd, _ = u.User.Password()
	return config, nil
}

// takeOption removes an option of MySQL's own clients, such as ssl-mode or sslMode, and returns its
// value. If it stayed, the driver would send it to the server as a variable.
func takeOption(config *mysql.Config, name string) (value string) {
	plain := strings.NewReplacer("-", "", "_", "")
	for key := range config.Params {
		if strings.EqualFold(plain.Replace(key), plain.Replace(name)) {
			value = config.Params[key]
			delete(config.Params, key)
		}
	}
	return value
}

// useTLSOptions applies ssl-mode, ssl-ca, ssl-cert and ssl-key, with the meaning that they have for MySQL's clients.
func useTLSOptions(config *mysql.Config) error {
	mode := takeOption(config, "ssl-mode")
	caFile := takeOption(config, "ssl-ca")
	certFile := takeOption(config, "ssl-cert")
	keyFile := takeOption(config, "ssl-key")
	if mode == "" && caFile == "" && certFile == "" && keyFile == "" {
		return nil
	}
	if config.TLSConfig != "" {
		return errors.New("the DSN has both tls and an ssl-… option; keep one kind")
	}

	settings, err := loadTLSFiles(caFile, certFile, keyFile)
	if err != nil {
		return err
	}
	if mode == "" && caFile != "" {
		mode = "VERIFY_CA"
	}
	switch strings.ToUpper(strings.ReplaceAll(mode, "-", "_")) {
	case "DISABLED", "DISABLE":
		return nil
	case "PREFERRED", "PREFER", "":
		settings.InsecureSkipVerify = true
		config.AllowFallbackToPlaintext = true
	case "REQUIRED", "REQUIRE": // This encrypts, and does not check the certificate.
		settings.InsecureSkipVerify = true
	case "VERIFY_CA":
		settings.InsecureSkipVerify = true // The default check would also compare the host's name.
		settings.VerifyConnection = verifyChain(settings.RootCAs)
	case "VERIFY_IDENTITY", "VERIFY_FULL": // The default check applies, with the host's name from the driver.
	default:
		return fmt.Errorf("ssl-mode is %q; want DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	config.TLS = settings
	return nil
}

func loadTLSFiles(caFile, certFile, keyFile string) (*tls.Config, error) {
	settings := new(tls.Config)
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("ssl-ca: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl-ca: %s holds no certificate in PEM", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}

// verifyChain checks who has signed the server's certificate, and not the host that it names.
func verifyChain(roots *x509.CertPool) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, intermediate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
}
