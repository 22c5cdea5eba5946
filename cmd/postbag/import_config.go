package main

import (
	"math"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/cmd/postbag/internal/migrate"
)

func newImportConfigCommand() *cobra.Command {
	var encoding migrate.Encoding
	cmd := &cobra.Command{
		Use:   "config FILE...",
		Short: "Turn one broker's configuration files into postbag.yaml",
		Long: `Turn one broker's configuration files into postbag.yaml, on standard output. It reads
activemq.xml, jndi.properties, ejb-jar.xml, and Hitachi's RM properties and hrmmkque
statements. Any .properties file among them fills ${} placeholders.

The report, on standard error, sorts every setting into "You must act" and "Harmless", and
shows message-driven beans as Go. What you must act on also stands at the top of the YAML.
A value that cannot be resolved stays a ${placeholder}, and the broker does not start until
you replace it. No password is copied.`,
		Example: `  postbag import config activemq.xml credentials.properties > postbag.yaml
  postbag import config --encoding Shift_JIS rm.properties queues.txt > postbag.yaml`,
		Args: argumentCount(1, math.MaxInt),
	}
	parsedFlag(cmd, &encoding, "encoding", migrate.ParseEncoding, "the `NAME` of the encoding of files that declare none, such as Shift_JIS (default UTF-8)")
	asJSON := cmd.Flags().Bool("json", false, "print the report as one JSON object")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		result, err := migrate.Import(paths, encoding)
		if err != nil {
			return err
		}
		if _, err := cmd.OutOrStdout().Write(result.YAML); err != nil {
			return err
		}
		if *asJSON {
			report := console{stdout: cmd.ErrOrStderr()}
			return report.printJSON(result.Report)
		}
		return result.Report.Print(cmd.ErrOrStderr())
	}
	return cmd
}
