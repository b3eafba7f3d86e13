<?xml version="1.0" encoding="UTF-8"?>
<!-- Debezium's JDBC sink, and Kafka Connect to run it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>wal2json.test</groupId>
  <artifactId>jdbc_sink</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <!-- Debezium names this repository too, but all that is needed is on Maven Central. -->
  <repositories>
    <repository>
      <id>confluent</id>
      <url>https://repo.maven.apache.org/maven2</url>
    </repository>
  </repositories>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-runtime</artifactId>
      <version>4.1.1</version>
    </dependency>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-jdbc</artifactId>
      <version>3.3.1.Final</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
