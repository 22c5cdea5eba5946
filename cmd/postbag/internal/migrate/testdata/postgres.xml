<?xml version="1.0" encoding="UTF-8"?>
<!-- One node of a pair on PostgreSQL. Every secret in these samples starts with "hush". -->
<beans xmlns="http://www.springframework.org/schema/beans" xmlns:p="http://www.springframework.org/schema/p">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="tokyo-1" dataDirectory="${activemq.data}">
    <persistenceAdapter>
      <jdbcPersistenceAdapter dataSource="#messages" createTablesOnStartup="false" lockKeepAlivePeriod="4000">
        <statements><statements tablePrefix="TOKYO_"/></statements>
        <locker><lease-database-locker lockAcquireSleepInterval="8000" leaseHolderId="left"/></locker>
      </jdbcPersistenceAdapter>
    </persistenceAdapter>
  </broker>
  <bean id="messages" class="org.apache.commons.dbcp2.BasicDataSource" destroy-method="close"
        p:url="jdbc:postgresql://db1.example,db2.example:5433/mq?ssl=true&amp;targetServerType=primary&amp;prepareThreshold=0">
    <property name="driverClassName" value="org.postgresql.Driver"/>
    <property name="username" value="shop"/>
    <property name="password" value="hush:/@%"/>
    <property name="maxTotal" value="20"/>
  </bean>
</beans>
