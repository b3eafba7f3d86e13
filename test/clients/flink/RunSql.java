import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs each argument as Flink SQL, and prints each change to the last one's result. */
public final class RunSql {
  public static void main(String[] statements) {
    var environment = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
    environment.getConfig().set("parallelism.default", "1").set("table.local-time-zone", "UTC");
    TableResult result = null;
    for (String statement : statements) result = environment.executeSql(statement);
    result.collect().forEachRemaining(
        row -> System.out.printf("[\"%s\",%s]%n", row.getKind().shortString(), row.getField(0)));
  }
}
